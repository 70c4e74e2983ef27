"""Prints what is wrong with a device, if anything is."""

import sys

from zslengine.errors import InvalidInputError
from zslengine.methods.devices import check_device

if __name__ == "__main__":
    try:
        check_device(sys.argv[1])
    except InvalidInputError as error:
        print(error)
