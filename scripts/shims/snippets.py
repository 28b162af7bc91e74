"""Usage: snippets.py DIR PROFILE...

Writes the shell, JavaScript and Java within profiles to DIR, for their linters.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import tomllib

HERE_DOCUMENT = re.compile(r"^cat >(?:\w+/)?(\w+\.(?:java|js)) <<'END'\n(.*?)^END$", re.MULTILINE | re.DOTALL)
FROM_VARIABLE = re.compile(r'^printf %s "\$(\w+)" >(\w+\.java)$', re.MULTILINE)
EVAL = re.compile(r'eval "\$(\w+)"')


def commands(key: str, value: object) -> Iterator[tuple[str, list[str]]]:
    if isinstance(value, list):
        yield key, value
    elif isinstance(value, dict):
        for name, inner in value.items():
            if name not in ("tools", "judge0"):  # their lists are no commands
                yield from commands(f"{key}.{name}", inner)


def variables_of(profile: Path) -> dict[str, str]:
    document = tomllib.loads(profile.read_text(encoding="utf-8"))
    inherited = variables_of(profile.with_stem(document["extends"])) if "extends" in document else {}
    own: dict[str, str] = document.get("compile", {}).get("env", {})
    return inherited | own


def snippets(profile: Path) -> Iterator[tuple[str, str]]:
    document = tomllib.loads(profile.read_text(encoding="utf-8"))
    variables = variables_of(profile)
    for key, args in commands(profile.stem, document):
        code = ""
        if args[:1] in (["sh"], ["/bin/sh"]):
            code = args[2]
            # Code in a variable is checked where it runs.
            script = code
            while EVAL.search(script):
                script = EVAL.sub(lambda match: variables[match[1]].rstrip(), script)
            yield f"{key}.sh", f"#!/bin/sh\n{'set -e' if 'e' in args[1] else ''}\n{script}\n"
            yield from ((match[1], match[2]) for match in HERE_DOCUMENT.finditer(script))
            yield from ((match[2], variables[match[1]]) for match in FROM_VARIABLE.finditer(script))
        elif args[:1] == ["{node}"] and "-e" in args:
            code = args[args.index("-e") + 1]
            yield f"{key}.js", code
        if any("\n" in arg and arg != code for arg in args):
            sys.exit(f"{profile}: {key} holds code in a language that no linter is set up for")


def main() -> None:
    directory = Path(sys.argv[1])
    for profile in sys.argv[2:]:
        for name, text in snippets(Path(profile)):
            (directory / name).write_text(text, encoding="utf-8")


main()
