import unittest

from slug import slug


class SlugTest(unittest.TestCase):
    def test_words_are_joined_with_dashes(self):
        self.assertEqual(slug("Hello, World!"), "hello-world")

    def test_accents_are_dropped(self):
        self.assertEqual(slug("Crème brûlée"), "creme-brulee")
