"""`tradebrief count`."""

import argparse

from tradebrief.data.files import read_text
from tradebrief.prompts.counting import count_tokens


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="text; - reads standard input")


def run(args: argparse.Namespace) -> int:
    counts = [(count_tokens(read_text(file)), file) for file in args.files]
    if len(counts) > 1:
        counts.append((sum(tokens for tokens, _ in counts), "total"))
    width = len(str(counts[-1][0]))
    for tokens, name in counts:
        print(f"{tokens:>{width}} {name}")
    return 0
