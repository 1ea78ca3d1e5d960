"""Fails unless a JUnit report shows that the tests on real services ran, every one of them."""

import sys
from xml.etree import ElementTree

SERVICES = {"PostgreSQL": "postgres", "the Agent Server": "server"}
"""Each with the word that its tests have in their names."""

cases = {
    f"{case.get('classname')}.{case.get('name')}": case for case in ElementTree.parse(sys.argv[1]).iter("testcase")
}
for service, word in SERVICES.items():
    names = [name for name in cases if word in name]
    if not names:
        sys.exit(f"No test ran against {service}.")
    if skipped := [name for name in names if cases[name].find("skipped") is not None]:
        sys.exit(f"Tests against {service} were skipped: {', '.join(skipped)}")
