"""Help for people who call a pipe as they would a frame of pandas, Polars or PySpark."""

from collections.abc import Callable
from functools import wraps

from tailrace.errors import PlanError, suggestion
from tailrace.plan.steps import building

_OTHER_NAMES = {
    **dict.fromkeys(["with_columns", "withColumn", "mutate", "insert"], "assign(name=expression)"),
    **dict.fromkeys(["where", "query"], "filter(condition)"),
    **dict.fromkeys(["orderBy", "order_by", "sort_values"], "sort(key)"),
    **dict.fromkeys(["collect", "to_list"], "rows()"),
    **dict.fromkeys(["columns", "schema", "dtypes"], "fields"),
    **dict.fromkeys(["unique", "drop_duplicates"], "distinct()"),
    **dict.fromkeys(["head", "take"], "show(n) or limit(n)"),
    **dict.fromkeys(["to_csv", "to_parquet", "run"], "tr.Flow(name, pipe.write(path)).run()"),
    **dict.fromkeys(["count", "size", "len", "sum", "mean"], 'agg(n=tr.count(), total=col("x").sum())'),
    "merge": "join(other, on=key)",
    "melt": "unpivot(fields)",
}


def missing_method(owner: object, noun: str, name: str) -> AttributeError:
    methods = [known for known in dir(type(owner)) if not known.startswith("_")]
    hint = f" Use {_OTHER_NAMES[name]}." if name in _OTHER_NAMES else suggestion(name, methods)
    return AttributeError(f'{noun} has no "{name}".{hint or " It has: " + ", ".join(methods)}')


def usage[**P, T](example: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Answer a call whose arguments do not fit the method with an example of one that does."""

    def decorate(method: Callable[P, T]) -> Callable[P, T]:
        @wraps(method)
        def call(*args: P.args, **kwargs: P.kwargs) -> T:
            try:
                return method(*args, **kwargs)
            except TypeError as error:
                if error.__traceback__ and error.__traceback__.tb_next:  # raised inside the method
                    raise
                with building(method.__name__):
                    raise PlanError(f"{error}. Write it as {example}") from None

        return call

    return decorate
