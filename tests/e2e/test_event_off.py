"""An event that is off costs one load and a branch."""

import unittest

from disassembly import is_one_load_and_a_branch, path_while_off


class EventOff(unittest.TestCase):
    def test_is_one_load_and_a_branch(self) -> None:
        for compiler in "gcc", "clang":
            for code_model in "-fPIE", "-fPIC":
                with self.subTest(compiler=compiler, code_model=code_model):
                    path = path_while_off(compiler, code_model)
                    self.assertTrue(is_one_load_and_a_branch(path), path)
