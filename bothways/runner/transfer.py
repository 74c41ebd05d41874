"""Sending work to another process, with everything of the caller's that its numbers may rest on.

A pickle names a module's functions, and the worker imports them afresh. It would then miss all that
was set at run time, as by ``config.SIGMA = 5``. So the user's code travels by value, with the
globals that it reads, and these replace what the worker's own import made. A library's state cannot
be sent in this way, which is why callers also compare a worker's first result with their own.
"""

import io
import os
import pickle
import sys
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from functools import cache, partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from operator import itemgetter, methodcaller
from types import FunctionType, ModuleType
from typing import Any
from weakref import WeakValueDictionary

import cloudpickle
import numpy as np

from bothways.runner.fingerprints import is_users_scope, reached_by, users_module
from bothways.runner.workers import Helpers, alone

# Work that uses nothing else has no setting that a worker on this machine could lack.
_WITHOUT_SETTINGS = {"bothways", "cloudpickle", "numpy", "scipy", *sys.stdlib_module_names}

# A parcel's token is its process's name and then its own. A fork shares _PROCESS, but not the pid.
_made_here: "WeakValueDictionary[str, Parcel]" = WeakValueDictionary()
_last_opened = threading.local()
# One parcel is pickled at a time, since that changes cloudpickle's global registry.
_sealing = threading.RLock()
_PROCESS = uuid.uuid4().hex


class Parcel:
    """A function ``work(item)`` on its way to workers. It is pickled once, and opened once by each.

    It takes along the settings of the thread that made it: the changes to scikit-learn's
    configuration, and NumPy's treatment of errors. A ``local`` parcel is for this machine, and also
    takes the environment, the working folder and the import path.

    Once it is sealed, ``could_differ`` says whether a worker's result must be compared with the
    caller's. ``obstacle`` is what to tell the user if the caller has to do the work after all.
    """

    obstacle = "A worker could not do what this process can"

    def __init__(self, work: Callable[[Any], Any], local: bool) -> None:
        self.work, self._local, self.could_differ = work, local, not local
        self._settings: tuple[Any, Any] = _sklearn_changes(), np.geterr()
        self._contents: Any = None
        self._token = f"{_PROCESS} {os.getpid()} {uuid.uuid4()}"
        _made_here[self._token] = self

    def seal(self) -> bool:
        """Pickle the work, if that has not been tried yet, and say whether it can be sent."""
        with _sealing:
            if self._contents is None:
                try:
                    pickled, packages = _by_value(self.work)
                    self.could_differ |= bool(packages - _WITHOUT_SETTINGS)
                    process = (sys.path[:], os.getcwd(), dict(os.environ))  # noqa: PTH109
                    # Joblib puts a large array in a file once, and does not send it with each task.
                    self._contents = np.frombuffer(pickled, np.uint8), self._local and process
                except Exception as error:
                    self._contents = ()
                    self.obstacle = f"The work cannot be sent to a worker ({error})"
        return bool(self._contents)

    def __getstate__(self) -> dict[str, Any]:
        """The work travels as bytes, so that a parcel can be passed on without being opened."""
        self.seal()
        return {name: vars(self)[name] for name in ("_settings", "_token", "_contents")}

    def perform(self, items: Sequence[Any], helpers: Helpers | None = None) -> Any:
        """The results on a worker, or None after any error.

        The caller then does the work itself, and so gets the result, or the error and its
        traceback, that one job gives.
        """
        try:
            work = self._opened()
            with self.under_settings(helpers):
                return [work(item) for item in items]
        except (Exception, SystemExit) as error:
            with suppress(Exception):  # An error's own text may raise.
                self.obstacle = f"{Parcel.obstacle} ({type(error).__name__}: {error})"
            return None

    @contextmanager
    def under_settings(self, helpers: Helpers | None = None) -> Iterator[None]:
        """Run the block on one thread, with the settings of the parcel's maker."""
        changes, errors = self._settings
        sklearn = import_module("sklearn").config_context(**changes) if changes else nullcontext()
        with sklearn, np.errstate(**errors), alone(helpers):
            yield

    def on_cluster(self, client: Any, batches: list[Any], helpers: Helpers | None = None) -> Any:
        """Yield each batch's outcome from Dask.

        This goes around joblib, which would keep the work here if the cluster had one thread.
        """
        # The parcel is itself a task's result, so that it goes to each worker once.
        if not hasattr(self, "_future"):
            self._future = client.submit(partial(itemgetter(0), [self]), pure=False)
        tasks = (partial(methodcaller("perform", batch, helpers)) for batch in batches)
        futures = [client.submit(task, self._future, pure=False) for task in tasks][::-1]
        # Dask frees a result once its future has been dropped.
        while futures:
            yield futures.pop().result()

    def _opened(self) -> Callable[[Any], Any]:
        """The work, unpickled unless this thread's last parcel was the same one."""
        # A cluster's workers may be threads of the caller, whose modules must not be overwritten.
        if self._token in _made_here or self._token.startswith(f"{_PROCESS} {os.getpid()} "):
            return _made_here[self._token].work
        if getattr(_last_opened, "token", None) != self._token:
            _last_opened.token = None
            pickled, process = self._contents
            if process:
                _adopt_environment(*process)
            _last_opened.work, _last_opened.token = pickle.loads(pickled), self._token
        return _last_opened.work


def _sklearn_changes() -> dict[str, Any]:
    """This thread's changes to scikit-learn's settings. With none, a worker need not import it."""
    get_config = getattr(sys.modules.get("sklearn"), "get_config", dict)
    defaults = _in_a_new_thread(get_config)
    return {name: value for name, value in get_config().items() if value != defaults[name]}


@cache
def _in_a_new_thread(function: Callable[[], Any]) -> Any:
    """Scikit-learn keeps its settings by thread, so a new thread sees the defaults."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function).result()


def _adopt_environment(path: list[str], folder: str, environment: dict[str, str]) -> None:
    """Give this worker the caller's surroundings, but keep its own limits on threads."""
    sys.path[:] = path
    os.chdir(folder)
    limits = {name: value for name, value in os.environ.items() if name.endswith("_THREADS")}
    if (wanted := environment | limits) != os.environ:
        os.environ.clear()
        os.environ.update(wanted)


def _by_value(work: Any) -> tuple[bytes, set[str]]:
    """The pickle of ``work``, and the names of the packages that it uses.

    Each of three attempts leaves more to the worker's own import: first nothing, then the globals
    that cannot be pickled, and at last the user's whole packages, such as a large library in its
    source tree.
    """
    with suppress(Exception):
        return _Pickler().pickled(work)
    with suppress(Exception):
        return _Pickler(trying_each=True).pickled(work)
    return _Pickler(trying_each=True, with_packages=False).pickled(work)


class _Pickler(cloudpickle.Pickler):
    """Cloudpickle's, but the user's modules, and their functions and classes, go by value.

    A module may hold what cannot be pickled, such as a lock or a compiled function. With
    ``trying_each``, each global is first tried alone, and for one that fails the worker keeps what
    its own import made. That is never done for an instance with attributes, which may be settings.
    A pickler with ``on_trial`` makes such a trial of one global, and its output is thrown away.
    """

    def __init__(
        self, trying_each: bool = False, with_packages: bool = True, on_trial: Any = None
    ) -> None:
        self._file = io.BytesIO()
        super().__init__(self._file)
        self._trying_each, self._on_trial = trying_each, on_trial
        self._with_packages = with_packages
        self._packages: set[str] = set()
        self._globals: dict[int, tuple[ModuleType, str]] = {}
        self._modules: set[ModuleType] = set()

    def pickled(self, value: Any) -> tuple[bytes, set[str]]:
        self.dump(value)
        return self._file.getvalue(), self._packages

    def reducer_override(self, value: Any) -> Any:
        """How the worker is to rebuild ``value``, in the form that ``__reduce__`` returns.

        Its fullest form is (make, arguments, state, None, None, set_state). The state is pickled
        after the object exists, so a module and its functions may refer to each other.
        """
        # First find the module that the value comes from, and note its package.
        name: Any
        if isinstance(value, ModuleType):
            name = value.__name__
        elif isinstance(value, FunctionType) and is_users_scope(value.__globals__):
            name = value.__globals__.get("__name__")
            self._packages.add("the user's")
        else:
            name = getattr(value if callable(value) else type(value), "__module__", None)
        self._packages.add(str(name or "builtins").partition(".")[0])
        module: Any = users_module(name)
        if module and module.__package__ and not self._with_packages:
            return super().reducer_override(value)
        if self._on_trial is not None and value is not self._on_trial:
            named = module and vars(module).get(getattr(value, "__name__", "")) is value
            if named or value is module:  # It has a trial of its own.
                return int, ()
        # A global that stays behind is looked up in the worker's own module.
        if module and module not in self._modules:
            self._modules.add(module)
            self._globals |= {id(each): (module, key) for key, each in list(vars(module).items())}
        if id(value) in self._globals and self._stays_behind(value):
            return getattr, self._globals[id(value)]
        # The user's modules, functions and classes go by value.
        if module and value is module and _is_source(module):
            values = {k: v for k, v in vars(value).items() if not k.startswith("__")}
            return _imported, _address(module), values, None, None, _replace_globals
        if isinstance(value, FunctionType) and is_users_scope(value.__globals__):
            return self._reduced_function(value, module)
        if isinstance(value, FunctionType | type) and module and _is_source(module):
            make, arguments, *rest = self._reduced(value, module)
            if isinstance(value, type) and vars(module).get(value.__qualname__) is value:
                return _named, (_address(module), value.__qualname__, make, arguments), *rest
            return make, arguments, *rest
        return super().reducer_override(value)

    def _stays_behind(self, value: Any) -> bool:
        """Whether the worker should keep its own value of this global."""
        if hasattr(value, "cache_info") and users_module(getattr(value, "__module__", None)):
            return True  # A cached function is pickled by name, but its module must follow it.
        if self._trying_each and (callable(value) or not getattr(value, "__dict__", None)):
            try:
                _Pickler(on_trial=value).dump(value)
            except Exception:
                return True
        return False

    def _reduced(self, value: Any, module: ModuleType | None) -> Any:
        """Cloudpickle's reduction by value, which it offers only for a registered module."""
        home = sys.modules.get(value.__module__)
        if not (module and home) or home.__name__ in cloudpickle.list_registry_pickle_by_value():
            return super().reducer_override(value)
        cloudpickle.register_pickle_by_value(home)
        try:
            return super().reducer_override(value)
        finally:
            cloudpickle.unregister_pickle_by_value(home)

    def _reduced_function(self, function: FunctionType, module: ModuleType | None) -> Any:
        """Cloudpickle's reduction, with every global and module that the function can reach."""
        if (reduced := self._reduced(function, module)) is NotImplemented:
            return reduced
        make, arguments, state, _, _, set_state = reduced
        if module and vars(module) is function.__globals__:
            # On the worker too, a function and its module must share one set of globals.
            arguments = [_Globals(module) if type(each) is dict else each for each in arguments]
        more = (set_state, state, *reached_by(function))
        return make, tuple(arguments), more, None, None, _complete_function


class _Globals:
    """It is unpickled as the globals of the worker's module of the same name."""

    def __init__(self, module: ModuleType) -> None:
        self.address = _address(module)

    def __reduce__(self) -> Any:
        return _globals_of, self.address


def _is_source(module: Any) -> bool:
    """Whether the module is Python's text. A compiled one cannot go by value."""
    return (vars(module).get("__file__") or ".py").endswith(".py")


def _address(module: ModuleType) -> tuple[str, dict[str, Any], bool]:
    """The arguments with which ``_imported`` finds this module on a worker."""
    # A module that is still being imported would start this very work again.
    importable = not getattr(module.__spec__, "_initializing", False)
    origin = {"__file__": vars(module).get("__file__"), "__package__": module.__package__}
    if hasattr(module, "__path__"):
        origin["__path__"] = list(module.__path__)
    return module.__name__, origin, importable


# These run on the worker, as it unpickles the work.


def _imported(name: str, origin: dict[str, Any], importable: bool) -> ModuleType:
    """The worker's module, or an empty one if it has no such file, as on another machine."""
    if importable:
        with suppress(Exception):
            return import_module(name)
    empty = ModuleType(name)
    vars(empty).update(origin, __spec__=ModuleSpec(name, None))
    return sys.modules.setdefault(name, empty)


def _globals_of(*address: Any) -> dict[str, Any]:
    return vars(_imported(*address))


def _replace_globals(module: ModuleType, values: dict[str, Any]) -> None:
    """Give the module the caller's globals, and remove any that the caller's module lacks."""
    for name, value in list(vars(module).items()):
        if not (name in values or name.startswith("__") or isinstance(value, ModuleType)):
            delattr(module, name)
    vars(module).update(values)


def _named(address: Any, name: str, make: Callable[..., type], arguments: Any) -> type:
    """A class under its name in its module, so that results which hold it go back by that name."""
    kind = _globals_of(*address)[name] = make(*arguments)
    return kind


def _complete_function(function: FunctionType, more: Any) -> None:
    set_state, state, reached, _ = more
    set_state(function, state)
    function.__globals__.update(reached)
