"""Running the user's own function on each batch."""

import hashlib
import inspect
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from msgspec import Meta, structs

from corpusdock.base.errors import Changed, Misfit, UsageError, os_errors
from corpusdock.base.tuning import show_pandas
from corpusdock.base.units import nearest
from corpusdock.formats.schema.shapes import conform, empty_table, pack_schema, unpack_schema, without_views
from corpusdock.steps.base import INTERNAL, Indexes, Result, RowFailure, RowStep
from corpusdock.steps.content_hash import row_hashes

ROW = "_row"
"""A column that the function is given, and by which the rows that it returns are traced."""

Function = Callable[[pa.Table], Any]
_ROWS_CHECKED = 8
_loading = threading.Lock()


def _traced(table: pa.Table, name: str = ROW) -> tuple[pa.Table, str]:
    """Return a table with its rows numbered, and the name of that column."""
    while name in table.column_names:
        name += "_"
    return table.append_column(name, pa.array(np.arange(table.num_rows))), name


def _without_new_views(rows: pa.Table, given: pa.Schema) -> pa.Table:
    """Polars gives text as views, from which Arrow cannot take rows."""
    pairs = zip(rows.schema, without_views(rows.schema), strict=True)
    schema = pa.schema([field if field in given else plain for field, plain in pairs], rows.schema.metadata)
    return rows if schema == rows.schema else rows.cast(schema)


def _at_line(error: BaseException, file: str) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    return f" (line {lines[-1]})" if lines else ""


def _describe(error: BaseException, file: str) -> str:
    return f"{type(error).__name__}: {error}".rstrip(": ") + _at_line(error, file)


def _missing_module(error: ModuleNotFoundError, file: str) -> UsageError:
    fact = f"{file}{_at_line(error, file)} needs a module that is missing: {str(error).rstrip('.')}."
    if not getattr(sys, "frozen", False):
        return UsageError(f"{fact} Install it for the Python at {sys.executable}.")
    return UsageError(
        f"{fact} This build of Corpusdock has its own Python, which pip cannot add to. If the module is plain Python, "
        f"put a copy beside {Path(file).name}. Otherwise install both it and Corpusdock with pip, and run the recipe "
        "there."
    )


@lru_cache(maxsize=8)
def _module(file: str, copy: str, sha256: str) -> Any:
    """Run a file's code, as it was when the job was made. It can import the modules beside it."""
    with os_errors(copy):
        code = Path(copy).read_bytes()
    if hashlib.sha256(code).hexdigest() != sha256:
        raise Changed(f"{file} has changed since the job began. Run the recipe again, which makes a new job.")
    show_pandas()
    if (folder := str(Path(file).parent)) not in sys.path:
        sys.path.append(folder)
    module = ModuleType(f"corpusdock_step_{sha256[:16]}")
    sys.modules[module.__name__] = module
    module.__file__ = file
    try:
        exec(compile(code, file, "exec"), vars(module))
    except ModuleNotFoundError as error:
        raise _missing_module(error, file) from error
    except (Exception, SystemExit) as error:
        raise UsageError(f"{file} cannot be loaded: {_describe(error, file)}.") from error
    return module


class Python(RowStep, frozen=True):
    """Run your own function, from a pyarrow.Table to a pyarrow.Table."""

    name: ClassVar[str] = "python"

    function: Annotated[str, Meta(description="As FILE.py:NAME.", extra={"kind": "function"})]
    sha256: Annotated[str, INTERNAL] = ""
    copy: Annotated[str | None, INTERNAL] = None
    schemas: Annotated[tuple[bytes, bytes] | None, INTERNAL] = None
    """What the function was given of a sample, and what it returned."""
    multiplies: Annotated[bool, INTERNAL] = False
    passes_new_columns: Annotated[bool, INTERNAL] = True
    """Whether it returns a column that the sample did not show."""

    @classmethod
    def of(cls, function: Function, *, sources: Sequence[str] = ()) -> Self:
        """Return the step for a function at the top level of a module. Workers load that module's file."""
        file = inspect.getsourcefile(function) if inspect.isfunction(function) else None
        if not file or function.__module__ == "__main__" or not function.__qualname__.isidentifier():
            raise UsageError("Workers load a function by its file. Put it at the top level of a module of its own.")
        return cls(f"{file}:{function.__qualname__}", sources=tuple(sources))

    @property
    def drops_rows(self) -> bool:
        return True

    @property
    def changes_columns(self) -> bool:
        return True

    @property
    def adds_rows(self) -> bool:
        return self.multiplies

    @property
    def _file(self) -> str:
        return self.function.rpartition(":")[0]

    @property
    def _label(self) -> str:
        return f"The function {self.function.rpartition(':')[2]} in {self._file}"

    @property
    def program(self) -> object:
        return [self.sha256, self.function.rpartition(":")[2]]

    def pinned(self) -> Self:
        file, _, name = self.function.rpartition(":")
        if not file.endswith(".py") or "://" in file or not name.isidentifier():
            raise UsageError(f"{self.function!r} does not name a function in a local file. Write it as steps.py:name.")
        path = Path(file).expanduser().absolute()
        with os_errors(path):
            return structs.replace(
                self, function=f"{path}:{name}", sha256=hashlib.sha256(path.read_bytes()).hexdigest()
            )

    def prepare(self, folder: Path) -> Self:
        with os_errors(self._file):
            (folder / "step.py").write_bytes(Path(self._file).read_bytes())
        return structs.replace(self, copy=str(folder / "step.py"))

    def _loaded(self) -> Function:
        step, name = self if self.sha256 else self.pinned(), self.function.rpartition(":")[2]
        with _loading:
            module = _module(step._file, step.copy or step._file, step.sha256)
        if not callable(function := getattr(module, name, None)):
            own = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
            raise UsageError(f"{self._file} has no function {name!r}. {nearest(name, own)}")
        found: Function = function
        return found

    def columns(self, names: Sequence[str]) -> None:
        return None

    def check(self, schema: pa.Schema) -> None:
        self._loaded()

    def fitted(self, sample: pa.Table) -> Self:
        """Return a step whose output always has the types that it has for this sample."""
        result = self.apply(sample)
        assert result.table is not None and result.origins is not None
        self._check_order(sample, result.table, result.origins)
        schemas = pack_schema(sample.schema), pack_schema(result.table.schema)
        multiplies = bool((np.diff(result.origins) == 0).any())
        passes = self._passes_new_columns(sample.slice(result.origins[0], 1) if len(result.origins) else sample)
        return structs.replace(self, schemas=schemas, multiplies=multiplies, passes_new_columns=passes)

    def _passes_new_columns(self, rows: pa.Table) -> bool:
        wider, new_column = _traced(rows, "_new")
        try:
            return new_column in self._loaded()(_traced(wider)[0]).column_names
        except (Exception, SystemExit):
            return True  # If such a column turns up, the job says how the function fails.

    def _check_order(self, sample: pa.Table, rows: pa.Table, origins: Indexes) -> None:
        """Rows that come back without `ROW` are known by their order. Refuse a function that changes it."""
        for origin in np.unique(origins[:: max(len(origins) // _ROWS_CHECKED, 1)]).tolist():
            try:
                alone = self._loaded()(_traced(sample.slice(origin, 1))[0])
            except Exception:
                continue  # The job says where it fails.
            if not isinstance(alone, pa.Table) or _traced(sample[:0])[1] in alone.column_names:
                return
            if sorted(row_hashes(alone).tolist()) != sorted(row_hashes(rows.filter(origins == origin)).tolist()):
                raise UsageError(
                    f"{self._label} gives a row alone something else than in a table, as it would if it sorted or "
                    f"drew by chance. Return the column {ROW} with each row, so that the rows can be told apart."
                )

    def _expected(self, schema: pa.Schema) -> pa.Schema | None:
        """Columns that the function passed on follow the source's, which may have widened since the sample."""
        if self.schemas is None:
            return None
        given, returned = map(unpack_schema, self.schemas)
        passed = {field.name for field in returned if field in given and field.name in schema.names}
        fields = [schema.field(field.name) if field.name in passed else field for field in returned]
        later = [field for field in schema if field.name not in {*given.names, *returned.names}]
        return pa.schema([*fields, *later] if self.passes_new_columns else fields, returned.metadata)

    def apply(self, table: pa.Table) -> Result:
        expected = self._expected(table.schema)
        if not table.num_rows:
            # Few functions are written to take a table with no rows.
            if expected is None:
                with suppress(RowFailure):
                    return self._rows(table, 0)
            return Result(table=table if expected is None else empty_table(expected), origins=np.empty(0, np.intp))
        result = self._rows(table, 0)
        assert result.table is not None
        try:
            rows = result.table if expected is None else conform(result.table, expected)
        except Misfit as error:
            raise UsageError(
                f"{self._label} returned other columns or types than for the first rows. {error} Give each new column "
                "its type, as in pa.array(values, pa.float64())."
            ) from error
        return Result(table=rows, origins=result.origins)

    def _rows(self, table: pa.Table, first: int) -> Result:
        """Call the function. Where it fails, or its rows cannot be traced, call it on each half to find out why."""
        function, count, (traced, tracer) = self._loaded(), table.num_rows, _traced(table)
        try:
            rows = function(traced)
        except ModuleNotFoundError as error:
            raise _missing_module(error, self._file) from error
        except (Exception, SystemExit) as error:
            if count > 1:
                self._halves(table, first)
            raise RowFailure(f"{self._label} raised {_describe(error, self._file)}", first, count) from error
        if not isinstance(rows, pa.Table):
            raise UsageError(f"{self._label} returned {type(rows).__name__}. It has to return a pyarrow.Table.")
        if len(set(rows.column_names)) < rows.num_columns:
            raise UsageError(f"{self._label} returned two columns with one name. Replace one with set_column.")
        if rows.num_rows and not set(rows.column_names) - {tracer}:
            raise UsageError(f"{self._label} returned rows with no columns of their own.")
        rows = _without_new_views(rows, table.schema)
        if tracer in rows.column_names:
            origins = self._origins(rows, tracer, count)
            rows = rows.drop_columns(tracer)
            if (np.diff(origins) < 0).any():
                rows, origins = rows.take(np.argsort(origins, kind="stable")), np.sort(origins)
        elif count <= 1 or rows.num_rows in (0, count):
            origins = np.arange(rows.num_rows) if count > 1 else np.zeros(rows.num_rows, np.intp)
        else:
            return self._halves(table, first)
        return Result(table=rows, origins=origins + first)

    def _origins(self, rows: pa.Table, tracer: str, count: int) -> Indexes:
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            origins = np.array(rows[tracer].cast(pa.int64()).fill_null(-1), np.intp)
            if ((origins >= 0) & (origins < count)).all():
                return origins
        raise UsageError(f"{self._label} changed the column {tracer}. Leave it as it is, or drop it.")

    def _halves(self, table: pa.Table, first: int) -> Result:
        half = table.num_rows // 2
        parts = self._rows(table.slice(0, half), first), self._rows(table.slice(half), first + half)
        rows = pa.concat_tables([part.table for part in parts], promote_options="permissive")
        return Result(table=rows, origins=np.concatenate([part.origins for part in parts if part.origins is not None]))
