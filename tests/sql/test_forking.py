import subprocess
import sys

import tailrace as tr


def test_a_process_can_fork_after_a_local_run():
    for _ in range(3):
        assert tr.table([{"k": 1}]).agg(rows=tr.count()).rows() == [{"rows": 1}]
        subprocess.run([sys.executable, "-c", ""], preexec_fn=lambda: None, check=True)  # as PySpark starts Java
