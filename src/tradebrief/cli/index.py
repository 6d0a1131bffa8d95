"""`tradebrief index`: make or update a reference store."""

import argparse
import sys

from tradebrief.retrieval import index


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a folder of Markdown and text files")
    parser.add_argument("--store", required=True, help="the folder to keep the store in")
    parser.add_argument(
        "--model",
        help="a sentence-transformers name or folder (default: the store's, or all-MiniLM-L6-v2)",
    )
    parser.add_argument("--quiet", action="store_true", help="show no progress bar")


def run(args: argparse.Namespace) -> int:
    done = index(args.folder, args.store, model=args.model, progress=not args.quiet)
    for warning in done.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    print(
        f"{args.store}: {done.documents} documents in {done.chunks} chunks; "
        f"{done.embedded} embedded with {done.model}, {done.chunks - done.embedded} unchanged"
    )
    return 0
