"""Prints what is wrong with a device, if anything is."""

import sys

from zslengine.devices import check_device
from zslengine.errors import InvalidInputError

if __name__ == "__main__":
    try:
        check_device(sys.argv[1])
    except InvalidInputError as error:
        print(error)
