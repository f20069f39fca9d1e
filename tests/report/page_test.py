#!/usr/bin/env python3
"""The report of a table whose figures are made up, and whose text is hostile. Usage: page_test.py GEMM_JIT"""

import csv
import os
import sqlite3
import subprocess
import sys
import tempfile
import unittest
from html.parser import HTMLParser

GEMM_JIT = sys.argv.pop(1)
DEVICE = "</h2><script>alert('x')</script><img src=x> & co"
VENDOR = '"><iframe src=x>'


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.rows, self.text, self.in_cell = [], [], "", False
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self.in_cell = tag == "td"
        if tag == "tr":
            self.rows.append([])
        if self.in_cell:
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        self.in_cell = False

    def handle_data(self, data):
        self.text += data
        if self.in_cell:
            self.rows[-1][-1] += data

    def count(self, name, **wanted):
        return sum(tag == name and wanted.items() <= attributes.items() for tag, attributes in self.tags)


def gemm_jit(*words):
    return subprocess.run([GEMM_JIT, *words, "--db", "kernels.db"], check=True, capture_output=True, text=True).stdout


class Report(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        with open("table.csv", "w", newline="") as file:
            table = csv.writer(file)
            table.writerow(["problem", "target", "device", "sms", "variant", "microseconds", "untuned_microseconds"])
            for problem, tuned, untuned in [("8x1000x1000", 16, 16), ("500x1000x1000", 200, 800), ("8x64x64", 2, 0)]:
                table.writerow([problem, "x86-64", DEVICE, 4, "cpu", tuned, untuned])
        gemm_jit("import", "table.csv")
        with sqlite3.connect("kernels.db") as database:
            database.execute(
                "INSERT INTO comparisons SELECT problem, 450, device, sms, 100, ?, 150, 0 FROM winners WHERE m = 500",
                [VENDOR],
            )
        cls.page = Page(gemm_jit("report"))

    def test_the_table_has_the_figures(self):
        row = self.page.rows[3]
        self.assertEqual(row[1:5], ["500", "449–512", "200", "5.00"])
        self.assertEqual(row[6:8], ["4.00", "1.50"])
        self.assertEqual(self.page.rows[1][6:8], ["", ""])
        self.assertIn("2.00×the speed of the untuned choice", self.page.text)

    def test_there_is_a_roofline_and_a_plot_for_each_shape(self):
        self.assertEqual(self.page.count("svg"), 3)
        self.assertEqual(self.page.count("circle"), 2 * 3 + 1)
        self.assertEqual(self.page.count("circle", **{"class": "vendor"}), 1)
        for tag, attributes in self.page.tags:
            if tag == "circle":
                self.assertTrue(0 < float(attributes["cx"]) < 1200 and 0 < float(attributes["cy"]) < 380, attributes)

    def test_text_stays_text_and_nothing_is_fetched(self):
        self.assertIn(DEVICE, self.page.text)
        self.assertIn(VENDOR, self.page.text)
        self.assertEqual(self.page.count("script"), 1)
        self.assertEqual([tag for tag, attributes in self.page.tags if {"src", "href"} & attributes.keys()], [])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["GEMM_JIT_CC"] = "none"
        unittest.main()
