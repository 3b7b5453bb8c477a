"""check_upgrade.py [TESTS]: the program must take over all that each release stored, and the jobs that it left.

WHILST_PROGRAM, WHILST_0_1 and WHILST_0_2 name the programs.
"""

import ctypes
import sys
import unittest

PR_SET_CHILD_SUBREAPER = 36

if __name__ == "__main__":
    # Launchers that outlive their agents become our children, so that their keepers' exits can be waited for.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    unittest.main(module=None, argv=[sys.argv[0], *(sys.argv[1:] or ["format_1", "format_2"])])
