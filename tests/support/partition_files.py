"""Seeded partitions.conf files, from tidy to badly mistyped."""

import random

from lab.ib.cabling import HOSTS, SWITCHES

NAMES = ["storage", "gpu", "tenant a", "Default", "x" * 40, "", "mgmt"]
PKEYS = ["0x7fff", "0xffff", "0x10", "0x8010", "0x20", "0x1", "0x2", "0x100"]
ODD_PKEYS = ["0x10010", "10", "010", "16", "0", "0x8000", "-1", "+0x20", "0X20", None, None, None]
BAD_PKEYS = ["", "0x", "08", "ten", "0x10 0x20"]
FLAGS = ["ipoib", "indx0", "mtu=5", "rate=7", "sl=1", "defmember=full", "defmember=limited", "defmember=both"]
ODD_FLAGS = ["defmember=", "def=f", "d=b", "defmember", "defmember=Full", "defmembers=full", "", "bogus", "i", "sl=99"]
KEYWORDS = ["ALL", "ALL_CAS", "ALL_SWITCHES", "ALL_ROUTERS", "SELF"]
ODD_MEMBERS = ["A", "AL", "ALL_", "ALL_S", "S", "NONE", "N", "", "0x999", "0x1" + "f" * 20]
BAD_MEMBERS = ["all", "compute1", "0002:c903:0000:0041", "ALL_VCAS", "0", "0x", "ALLL"]
MEMBERSHIPS = ["", "=full", "=limited", "=both"]
ODD_MEMBERSHIPS = ["=", "=f", "=Full", "=FULL", "=fulll", "=limi", "=b", " = full", "=full=limited", "=member"]
MGIDS = [
    "mgid=ff12:401b::16,sl=1",
    "mgid=ff12:601b::2",
    "mgid=ff12::1 # all, hosts",
    "mgid=ff12::2,mtu=4, ALL=full",
    "mgid=fe80::1, ALL=full",
]


class _Author:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.oddity = self.random.choice([0, 0.15, 0.4])
        self.error_rate = self.random.choice([0, 0, 0, 0.03])

    def pick(self, usual, odd=(), bad=()):
        if bad and self.random.random() < self.error_rate:
            return self.random.choice(bad)
        return self.random.choice(odd if odd and self.random.random() < self.oddity else usual)

    def member(self):
        guid = self.random.choice([*HOSTS.values(), *HOSTS.values(), *SWITCHES.values()])
        spellings = [f"{guid:#018x}", f"{guid:#x}"]
        odd_spellings = [str(guid), f"0{guid:o}", f"0X{guid:X}", f"{guid - 1:#x}"]
        name = self.pick(spellings * 4 + KEYWORDS, odd_spellings * 2 + ODD_MEMBERS, BAD_MEMBERS)
        return name + self.pick(MEMBERSHIPS, ODD_MEMBERSHIPS)

    def statement(self):
        name, pkey = self.pick(NAMES, (), ["1st"]), self.pick(PKEYS, ODD_PKEYS, BAD_PKEYS)
        flags = [self.pick(FLAGS, ODD_FLAGS) for _flag in range(self.random.randint(0, 3))]
        text = ", ".join([name if pkey is None else f"{name}{self.pick(['='], [' = '])}{pkey}", *flags])
        text += self.pick([":", " : ", " :\n    "], [":\t", " : # members\n"], ["\n:", " "])
        text += self.pick([""], ["", "", f"\n  {self.random.choice(MGIDS)}\n"])
        for position in range(self.random.randint(0, 5)):
            comma = self.pick([", ", ",\n    "], [",", "\n", ",,", ", # why; not:\n", "=full "], [" "])
            text += (comma if position else "") + self.member()
        indent = " " * self.random.randint(0, 6)
        odd_ends = ["; ", ",;\n", "; # done\n\n", f"\n{indent};\n", f"\n{indent}{self.random.choice(MGIDS[:2])};\n"]
        return text + self.pick([";\n", " ;\n"], odd_ends, ["\n", ";;\n", ";\r\n"])

    def file(self):
        text = self.pick(["", "# site policy\n"], ["#" + " " * 200 + "\n", "\n\n"], ["\ufeff", "#" + "-" * 4200 + "\n"])
        text += "".join(self.statement() for _statement in range(self.random.randint(1, 5)))
        if self.random.random() < 0.05:
            members = ", ".join(f"{0x5000 + number:#018x}=full" for number in range(self.random.randint(150, 200)))
            text += f"long=0x30 : {members}, {self.member()};\n"
        return self.pick([text], [text, text.rstrip(";\n ")])


def partition_file(seed):
    return _Author(seed).file().encode()
