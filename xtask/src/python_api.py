"""Prints the Python package's public names, with their parameters and defaults."""

import inspect
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path

PACKAGE = "hepaccel"


def parameters(function: Callable[..., object]) -> str:
    """Without annotations, whose text changes with the versions of Python and NumPy."""
    signature = inspect.signature(function)
    bare = [
        each.replace(annotation=each.empty) for each in signature.parameters.values()
    ]
    return str(inspect.Signature(bare))


def is_ours(owner: type) -> bool:
    return owner.__module__.partition(".")[0] == PACKAGE


def describe(name: str, value: object) -> Iterator[str]:
    if inspect.isclass(value):
        bases = [base for base in value.__bases__ if base is not object]
        public = [base.__name__ for base in bases if "._" not in base.__module__]
        yield f"class {name}({', '.join(public)})"
        members: dict[str, object] = {}
        for owner in filter(is_ours, reversed(value.__mro__)):
            members |= dict.fromkeys(inspect.get_annotations(owner)) | dict(vars(owner))
        for key, member in sorted(members.items()):
            is_protocol = key in ("__init__", "__call__", "__getitem__", "__len__")
            if not key.startswith("_") or is_protocol:
                yield from describe(
                    f"{name}.{key}", getattr(member, "__func__", member)
                )
    elif inspect.isfunction(value):
        yield f"def {name}{parameters(value)}"
    elif not inspect.ismodule(value):
        yield name


def main() -> None:
    (folder,) = import_module(PACKAGE).__path__
    stems = sorted(
        path.stem for path in Path(folder).iterdir() if path.suffix != ".typed"
    )
    public = [f"{PACKAGE}.{stem}" for stem in stems if not stem.startswith("_")]
    for module in map(import_module, [PACKAGE, *public]):
        for name in module.__all__:
            for line in describe(f"{module.__name__}.{name}", getattr(module, name)):
                print(line)


if __name__ == "__main__":
    main()
