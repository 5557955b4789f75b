"""`oldfilm train` for a GPU host that has only torch, OpenCV and safetensors."""

import argparse
import logging

from oldfilm.training.loop import train
from oldfilm.training.plan import Plan

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m oldfilm.training", description=__doc__)
    Plan.add_arguments(parser)
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    print(train(Plan.from_arguments(parser.parse_args())))
