"""Prints why a device cannot be used, if it cannot. It is a separate program so that a worker never loads torch."""

import sys

from zslengine.errors import InvalidInputError
from zslengine.methods.devices import check_device

if __name__ == "__main__":
    try:
        check_device(sys.argv[1])
    except InvalidInputError as error:
        print(error)
        sys.exit(1)
