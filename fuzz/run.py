"""Fuzz our parsers with atheris, each for a bounded time. Not part of CI.

    pip install atheris
    python fuzz/run.py [rules replies front_matter pointers llms_txt] [--seconds 60]

Inputs and crashes are kept under --work, so a later run goes on from them. Exits with 1 on a
finding: mend it, and add a test of its kind beside that parser's others.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

NAMES = ("rules", "replies", "front_matter", "pointers", "llms_txt")


def fuzz(name: str, seconds: int, work: Path) -> None:
    import atheris

    with atheris.instrument_imports(include=["tradebrief"]):
        from targets import TARGETS

    check, seeds, words = TARGETS[name]
    (corpus := work / name).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        check(seed)  # Also loads what the parser needs, so that it is not taken for a hang.
        (corpus / f"seed-{number}").write_text(seed, encoding="utf-8")
    spelled = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words.split(" "))
    (dictionary := work / f"{name}.dict").write_text("".join(f'"{word}"\n' for word in spelled))
    flags = {
        "max_total_time": seconds,
        "timeout": 10,
        "max_len": 4_096,
        "dict": dictionary,
        "artifact_prefix": f"{corpus}-",
    }
    arguments = [sys.argv[0], str(corpus), *(f"-{flag}={value}" for flag, value in flags.items())]
    # Bytes that are not UTF-8 become lone surrogates, which JSON can also carry in.
    atheris.Setup(arguments, lambda data: check(data.decode(errors="surrogateescape")))
    atheris.Fuzz()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parsers", nargs="*", metavar="PARSER", help=", ".join(NAMES))
    parser.add_argument("--seconds", type=int, default=60, help="for each parser")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "tradebrief-fuzz"))
    args = parser.parse_args()
    if args.seconds < 1 or not set(args.parsers) <= set(NAMES):
        parser.error(f"give 1 second or more, and parsers from {', '.join(NAMES)}")
    if len(args.parsers) == 1:
        fuzz(args.parsers[0], args.seconds, args.work)
    # libFuzzer ends the process that it runs in, so each parser gets its own.
    shared = ["--seconds", str(args.seconds), "--work", str(args.work)]
    failed = [
        name
        for name in args.parsers or NAMES
        if subprocess.run([sys.executable, __file__, name, *shared], check=False).returncode
    ]
    print(f"Findings in {', '.join(failed)}; see {args.work}" if failed else "No finding.")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
