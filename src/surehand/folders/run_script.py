"""Run a skill's script as `python -m scripts.x` would, and with its own folder first on the path, as a file has.

So it can import a neighbour as `helper`, `scripts.helper` or `.helper`. This file is a program, and imports nothing of
surehand's. Its arguments are the skill's folder, the script, and the script's own.
"""

import sys
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path


def main() -> None:
    folder, script = Path(sys.argv[1]), Path(sys.argv[2])
    del sys.argv[:2]
    sys.path[:0] = [str(script.parent), str(folder)]
    name = ".".join([*script.parent.relative_to(folder).parts, script.stem.replace(".", "_")])
    loader = SourceFileLoader(name, str(script))
    spec = spec_from_loader(name, loader, is_package=False)
    assert spec is not None
    module = module_from_spec(spec)
    module.__name__ = "__main__"
    sys.modules["__main__"] = module
    exec(loader.source_to_code(script.read_bytes(), str(script)), vars(module))


if __name__ == "__main__":
    main()
