"""Rebuild every number from the fold files under results/ and compare it with the paper. See --help."""

import sys

from replication.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["verify", *sys.argv[1:]]))
