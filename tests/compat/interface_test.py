#!/usr/bin/env python3
"""The library's binary interface against a release's. Usage: interface_test.py LIBRARY DESCRIPTION

abidiff's own suppressions would hide every change to a struct that has also grown. So what may be added is taken out of
the descriptions, and abidiff must then find no difference at all, not even one that it calls harmless.
"""

import copy
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

LIBRARY, DESCRIPTION = sys.argv[1:3]
OFFSET, SIZE = "layout-offset-in-bits", "size-in-bits"


def name_of(member):
    return member.find("var-decl").get("name")


def remove_members(struct, start, end):
    for member in struct.findall("data-member"):
        if start <= int(member.get(OFFSET)) < end:
            struct.remove(member)


def reserved_spans(struct):
    """Any padding behind a reserved word would count as part of it, but the header has none there."""
    members = struct.findall("data-member")
    starts = [int(member.get(OFFSET)) for member in members] + [int(struct.get(SIZE))]
    return [starts[place : place + 2] for place, member in enumerate(members) if name_of(member) == "reserved"]


def remove_added_fields(old, new):
    size, spans = int(old.get(SIZE)), reserved_spans(old)
    if name_of(old.find("data-member")) == "struct_size" and int(new.get(SIZE)) > size:
        remove_members(new, size, int(new.get(SIZE)))
        new.set(SIZE, str(size))
    for span in spans:
        remove_members(old, *span)
        remove_members(new, *span)


def definitions(description, tag):
    return {each.get("name"): each for each in description.iter(tag) if len(each)}


def remove_additions(old, new):
    structs, enums = definitions(new, "class-decl"), definitions(new, "enum-decl")
    for name, struct in definitions(old, "class-decl").items():
        if name in structs:
            remove_added_fields(struct, structs[name])
    for name, enum in definitions(old, "enum-decl").items():
        known = {each.get("name") for each in enum.iter("enumerator")}
        for each in enums.get(name, enum).findall("enumerator"):
            if each.get("name") not in known:
                enums[name].remove(each)


def differences(old, new):
    old, new = copy.deepcopy(old), copy.deepcopy(new)
    # abidiff takes a struct that is only declared to equal any of its name.
    undefined = definitions(old, "class-decl").keys() - definitions(new, "class-decl").keys()
    remove_additions(old, new)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, "old"), Path(folder, "new")]
        for path, description in zip(paths, (old, new), strict=True):
            path.write_text(ElementTree.tostring(description, encoding="unicode").replace('"', "'"))
        flags = ["--no-default-suppression", "--harmless", "--no-added-syms"]
        result = subprocess.run(["abidiff", *flags, *paths], capture_output=True, text=True)
    report = f"abidiff's status is {result.returncode}\n{result.stdout}{result.stderr}" if result.returncode else ""
    return report + "".join(f"{name} is no longer defined\n" for name in sorted(undefined))


def skip_test(reason):
    print(reason)
    sys.exit(1 if os.environ.get("GEMM_JIT_TEST_STRICT") else 77)


class Interface(unittest.TestCase):
    def test_the_library_has_only_gained(self):
        if report := differences(RELEASED, CURRENT):
            self.fail(report)


class Comparison(unittest.TestCase):
    """Edits of the release's description, to show that this version of abidiff tells them apart."""

    def setUp(self):
        self.edited = copy.deepcopy(RELEASED)
        self.structs = definitions(self.edited, "class-decl")

    def member(self, struct, name):
        return next(member for member in self.structs[struct] if name_of(member) == name)

    def append_field(self, name):
        struct = self.structs[name]
        member = copy.deepcopy(self.member("gemm_jit_matrix", "flags"))
        member.set(OFFSET, struct.get(SIZE))
        member.find("var-decl").set("name", "added")
        struct.append(member)
        struct.set(SIZE, str(int(struct.get(SIZE)) + 64))

    def test_additions_pass(self):
        self.append_field("gemm_jit_args")
        self.member("gemm_jit_scale", "reserved").find("var-decl").set("name", "added")
        status = definitions(self.edited, "enum-decl")["gemm_jit_status"]
        ElementTree.SubElement(status, "enumerator", name="GEMM_JIT_ADDED", value="99")
        self.assertEqual(differences(RELEASED, self.edited), "")

    def test_moved_fields_fail_even_beside_an_addition(self):
        self.append_field("gemm_jit_args")
        self.member("gemm_jit_args", "m").find("var-decl").set("name", "n_")
        self.member("gemm_jit_args", "n").find("var-decl").set("name", "m")
        self.member("gemm_jit_args", "n_").find("var-decl").set("name", "n")
        self.assertIn("offset changed", differences(RELEASED, self.edited))

    def test_growth_without_struct_size_fails(self):
        self.append_field("gemm_jit_link_info")
        self.assertIn("size changed", differences(RELEASED, self.edited))

    def test_a_changed_enumerator_fails(self):
        self.edited.find(".//enumerator[@name='GEMM_JIT_U4']").set("value", "99")
        self.assertIn("GEMM_JIT_U4", differences(RELEASED, self.edited))

    def test_a_removed_function_fails(self):
        for parent in self.edited.iterfind(".//*[@name='gemm_jit_retune']/.."):
            parent.remove(parent.find("*[@name='gemm_jit_retune']"))
        self.assertIn("1 Removed function", differences(RELEASED, self.edited))


if __name__ == "__main__":
    if not shutil.which("abidiff"):
        skip_test("abidiff is missing: install abigail-tools")
    RELEASED = ElementTree.parse(DESCRIPTION).getroot()
    described = subprocess.check_output([Path(__file__).with_name("describe_interface.sh"), LIBRARY])
    CURRENT = ElementTree.fromstring(described)
    if not definitions(CURRENT, "class-decl"):
        skip_test("the library was built without -g")
    unittest.main(argv=sys.argv[:1])
