"""`python -m cordon ARGS` runs the same `cordon` program as the package does."""

import os
import signal
import sys

from ._errors import ServerError
from ._program import find_program


def main() -> None:
    for number in signal.SIGPIPE, signal.SIGXFSZ:  # Python ignores these, and exec would keep that.
        signal.signal(number, signal.SIG_DFL)
    try:
        program = find_program()
        os.execvp(program, [program, *sys.argv[1:]])
    except (ServerError, OSError) as error:
        sys.exit(f"cordon: {error}")


if __name__ == "__main__":
    main()
