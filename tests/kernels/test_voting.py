import numpy as np
import pytest

from tailrace.kernels import communities
from tailrace.kernels.adjacency import adjacency
from tailrace.kernels.edges import Edges, occurrences


def winners(edges, labels, loyal):
    votes = np.zeros((len(labels), len(labels)), np.int64)
    for turn in edges.turns("both"):
        np.add.at(votes, (turn.tails, labels[turn.heads]), 1 if turn.weights is None else turn.weights)
    own, most = votes[np.arange(len(labels)), labels], votes.max(axis=1)
    return np.where((own == most) & (loyal | (most == 0)), labels, votes.argmax(axis=1))


@pytest.mark.parametrize("seed", range(40))
def test_skipping_safe_leads_finds_the_winners_of_a_full_count(seed, monkeypatch):
    monkeypatch.setattr(communities, "MOST_MOVED", 1)
    chance, loyal = np.random.default_rng(seed), bool(seed % 2)
    weights = chance.integers(1, 4, 150) if seed % 3 else None
    edges = Edges(*(chance.random((2, 150)) ** 2 * 40).astype(np.int32), weights).between()
    voting = communities.Voting(adjacency(40, edges, "both", 2), loyal, 2)
    labels = chance.integers(4, size=40, dtype=np.int32)
    for _ in range(15):
        assert voting(labels).tolist() == winners(edges, labels, loyal).tolist()
        labels = np.where(chance.random(40) < 0.08, chance.integers(4, size=40, dtype=np.int32), labels)


def test_counts_carry_past_a_byte():
    counts = [0, 1, 255, 256, 257, 70_000]
    assert occurrences(6, np.repeat(np.arange(6, dtype=np.int32), counts)).tolist() == counts
