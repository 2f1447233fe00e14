"""A tool's own options, among those of the compiler."""

from lanewise.errors import LanewiseError


def take_options(argv: list[str], names: tuple[str, ...]) -> tuple[dict[str, list[str]], list[str]]:
    """Takes out `--NAME VALUE` and `--NAME=VALUE`, up to the program's own arguments."""
    options: dict[str, list[str]] = {name: [] for name in names}
    others, remaining = [], iter(argv)
    for word in remaining:
        name, equals, value = word.partition("=")
        if word == "--":
            others += [word, *remaining]
        elif not name.startswith("--") or name[2:] not in options:
            others.append(word)
        elif (value := value if equals else next(remaining, "")) in ("", "--"):
            raise LanewiseError(f"`{name}` needs a value")
        else:
            options[name[2:]].append(value)
    return options, others
