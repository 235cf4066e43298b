"""Users' functions as bytes, for executors."""

import io
import sys
import threading
from annotationlib import Format, ForwardRef, call_evaluate_function, get_annotations
from types import FunctionType
from typing import Any, TypeAliasType, TypeVar

from pyspark import cloudpickle  # unlike the one on PyPI, it keeps the names of functions' files

from tailrace.engines.spark.modules import own_modules
from tailrace.errors import EngineError

_pickling = threading.Lock()  # cloudpickle has one list of modules for the whole process


def pickled(work: object) -> bytes:
    """The user's functions travel with the present values of their globals, as the local engine would see them.

    If one of those cannot be pickled, such as a lock or a connection, executors import the modules afresh instead.
    """
    with _pickling:
        modules = [each for each in own_modules() if each.__name__ not in cloudpickle.list_registry_pickle_by_value()]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            return _dumped(work)
        except Exception:
            pass
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)
        try:
            return _dumped(work)
        except Exception as error:
            raise EngineError(
                f"a Python function cannot be sent to Spark's executors: {error}. "
                "Make that object inside the function, or at the top of a module that the job imports"
            ) from error


class _Pickler(cloudpickle.Pickler):
    """Also takes annotations, bounds and aliases that name what is not defined, or only for a type checker."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)  # type: ignore[no-untyped-call]
        self._aliases: set[TypeAliasType] = set()

    def reducer_override(self, value: Any) -> Any:
        match value:
            case ForwardRef():  # it would bring all of its module's globals
                return ForwardRef, (value.__forward_arg__,)
            case TypeAliasType() if value in self._aliases:  # it names itself
                return ForwardRef, (value.__name__,)
            case TypeAliasType() if value.__module__ == "__main__" or value.__module__ not in sys.modules:
                self._aliases.add(value)
                meaning = call_evaluate_function(value.evaluate_value, Format.FORWARDREF)
                return _alias, (value.__name__, meaning, value.__type_params__)
            case TypeVar() if _is_unresolved(value, "__bound__", "__constraints__"):
                return TypeVar, (value.__name__,)
            case FunctionType() if _is_unresolved(value, "__annotations__"):
                value.__annotations__ = get_annotations(value, format=Format.STRING)
        return super().reducer_override(value)  # type: ignore[no-untyped-call]


def _alias(name: str, meaning: Any, parameters: Any) -> Any:
    return TypeAliasType(name, meaning, type_params=parameters)


def _is_unresolved(holder: object, *names: str) -> bool:
    try:
        for name in names:
            getattr(holder, name)
    except NameError:
        return True
    return False


def _dumped(work: object) -> bytes:
    _Pickler(file := io.BytesIO()).dump(work)  # type: ignore[no-untyped-call]
    return file.getvalue()
