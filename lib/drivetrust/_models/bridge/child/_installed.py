"""Prints where this Python finds some modules, and their versions. It imports none of them."""

import json
import sys


def main() -> None:
    modules, paths = json.loads(sys.argv[1])
    sys.path[:0] = paths
    found = {}
    if sys.version_info >= (3, 8):  # noqa: UP036
        from importlib import metadata, util

        for name in modules:
            spec = util.find_spec(name)
            if spec is None:
                continue
            try:
                version = metadata.version(name)
            except metadata.PackageNotFoundError:
                version = ""
            folders = list(spec.submodule_search_locations or [str(spec.origin)])
            found[name] = {"place": folders[0], "version": version}
    print("\nfound " + json.dumps({"python": sys.version_info[:2], "modules": found}))


main()
