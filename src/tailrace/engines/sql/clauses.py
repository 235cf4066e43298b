"""The clauses of a query that the two engines spell differently."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Clauses:
    fence: str  # follows a table; no filter is moved across it
    raising: str  # a boolean that raises with this message
    opaque_false: str  # false, in a way that the optimiser cannot see
    explode: str
    explode_with_position: str
    grouped: str
    broadcast: str


CLAUSES = {
    "duckdb": Clauses(
        fence=" TABLESAMPLE 100 PERCENT (system)",
        raising="error({})",
        opaque_false="random() < 0",
        explode="SELECT *, unnest({list}) AS {item} FROM {table}",
        explode_with_position=(
            "SELECT *, unnest({list}) AS {item}, unnest(range(len({list}))) AS {position} FROM {table}"
        ),
        grouped="ORDER BY {order}",
        broadcast="",
    ),
    "spark": Clauses(
        fence="",  # Spark moves no filter across one that is not deterministic, as `raising` makes it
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
    ),
}
