"""The clauses of a query that the two engines spell differently."""

import math

from tailrace.frozen import frozen


@frozen
class Clauses:
    raising: str  # a boolean that raises with this message, and that the optimiser takes to be volatile
    opaque_false: str  # false, in a way that the optimiser cannot see
    explode: str
    explode_with_position: str
    grouped: str
    broadcast: str
    most_doublings: int  # past this many, a filter is kept from moving
    longest_chain: int  # engines plan recursively, so a query of more SELECTs is cut by storing its rows
    stored_before_sorting: float  # bytes; an engine that samples rows to sort them would compute them twice
    recomputes_frames: bool  # a window's frame is computed anew for each row if its start moves


CLAUSES = {
    "duckdb": Clauses(
        raising="error({})",
        opaque_false="CASE WHEN random() < 0 THEN error('') ELSE false END",
        explode="SELECT *, unnest({list}) AS {item} FROM {table}",
        explode_with_position=(
            "SELECT *, unnest({list}) AS {item}, unnest(range(len({list}))) AS {position} FROM {table}"
        ),
        grouped="ORDER BY {order}",
        broadcast="",
        most_doublings=8,
        longest_chain=80,
        stored_before_sorting=math.inf,
        recomputes_frames=False,
    ),
    "spark": Clauses(
        raising="raise_error(if(spark_partition_id() < 0, '', {}))",
        opaque_false="spark_partition_id() < 0",
        # Under a plain explode, Spark adds a test for empty lists that computes each list twice more.
        explode=(
            "SELECT * FROM {table} LATERAL VIEW OUTER posexplode({list}) exploded AS {position}, {item} "
            "WHERE {position} IS NOT NULL"
        ),
        explode_with_position=(
            "SELECT *, CAST({position}_ AS BIGINT) AS {position} FROM {table} "
            "LATERAL VIEW OUTER posexplode({list}) exploded AS {position}_, {item} WHERE {position}_ IS NOT NULL"
        ),
        grouped="DISTRIBUTE BY {partition} SORT BY {order}",
        broadcast="/*+ BROADCAST({}) */ ",
        most_doublings=4,
        longest_chain=30,
        stored_before_sorting=32 << 20,
        recomputes_frames=True,
    ),
}
