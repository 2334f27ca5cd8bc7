"""How each simulated driver answers DCB and pause requests. A handler raises a `refusal` as the driver would."""

from __future__ import annotations

import errno

from ..kernel import bond_of
from ..machine import Machine, Model
from ..tree import refusal
from .hardware import DSCP, PCP, TOTAL_BUFFER, family, repartition, single_class, zeroed_ets

BNXT_LOSSLESS_CLASSES = 2


class Plain:
    """The kernel's own behaviour: it stores what it is given."""

    pfc_cap = 8
    limits_rates = False

    def __init__(self, machine: Machine, name: str) -> None:
        self.machine, self.name = machine, name
        self.link: Model = machine.netdevs[name]
        self.hw: Model = self.link["hw"]
        self.classes: int = self.link.get("classes", 8)

    def bounce(self) -> None:
        self.machine.bounce(self.name)

    def add_app(self, dscp: int, priority: int) -> None:
        if [dscp, priority] in self.hw["app"]:
            raise refusal(errno.EEXIST)
        self.hw["app"] = sorted([*self.hw["app"], [dscp, priority]])

    def delete_app(self, dscp: int, priority: int) -> None:
        if [dscp, priority] not in self.hw["app"]:
            raise refusal(errno.ENOENT)
        self.hw["app"].remove([dscp, priority])

    def set_pfc(self, priorities: list[int], delay: int) -> None:
        self.hw.update(pfc=priorities, delay=delay)

    def set_pause(self, rx: bool, tx: bool) -> None:
        self.hw["pause"] = [rx, tx]

    def shown_pfc(self) -> list[int]:
        return list(self.hw["pfc"])

    def shown_ets(self) -> Model:
        return dict(self.hw["ets"])

    def set_ets(self, ets: Model) -> None:
        shares = [share for share, tsa in zip(ets["bw"], ets["tsa"]) if tsa == "ets"]
        if shares and sum(shares) != 100:
            raise refusal(errno.EINVAL)
        self.hw["ets"] = {**ets, "bw": [share if tsa == "ets" else 0 for share, tsa in zip(ets["bw"], ets["tsa"])]}

    def set_buffers(self, buffers: Model) -> None:
        if sum(buffers["size"]) > TOTAL_BUFFER and not self.hw.get("foreign_buffers"):
            raise refusal(errno.EINVAL)
        self.hw["buffers"] = buffers

    def set_dcbx(self, flags: list[str]) -> bool:
        self.hw["dcbx"] = flags
        return True


class Mlx5(Plain):
    limits_rates = True

    def _map(self, dscp: int, priority: int) -> None:
        self.hw["map"] = f"{self.hw['map'][:dscp]}{priority}{self.hw['map'][dscp + 1 :]}"

    def add_app(self, dscp: int, priority: int) -> None:
        if not self.hw["app"]:
            self.hw["trust"] = DSCP
        self._map(dscp, priority)
        self.hw["app"] = sorted([*(entry for entry in self.hw["app"] if entry[0] != dscp), [dscp, priority]])

    def delete_app(self, dscp: int, priority: int) -> None:
        super().delete_app(dscp, priority)
        self._map(dscp, 0)
        if not self.hw["app"]:
            self.hw["trust"] = PCP

    def set_pfc(self, priorities: list[int], delay: int) -> None:
        if priorities != self.hw["pfc"]:
            self.hw["pfc"] = priorities
            if priorities:
                self.hw["pause"] = [False, False]
            self.bounce()
            repartition(self.hw)
        if 0 < delay < 1000:
            self.hw["delay"] = delay
        # The buffers are looked at last, so their error comes with PFC already changed.
        if self.hw["manual_buffers"]:
            self._check_lossless(self.hw["buffers"])

    def set_pause(self, rx: bool, tx: bool) -> None:
        super().set_pause(rx, tx)
        if rx or tx:
            self.hw["pfc"] = []
            repartition(self.hw)

    def shown_ets(self) -> Model:
        ets, other = self.hw["ets"], 100 if self.machine.model["ofed"] else 0
        return {**ets, "bw": [share if tsa == "ets" else other for share, tsa in zip(ets["bw"], ets["tsa"])]}

    def set_ets(self, ets: Model) -> None:
        if "cbs" in ets["tsa"]:
            raise refusal(errno.EOPNOTSUPP)
        super().set_ets(ets)

    def _check_lossless(self, buffers: Model) -> None:
        mtu, gigabits = self.link["mtu"], max(self.link["speed"] // 1000, 40)
        headroom = int(301 + 2.16 * self.hw["delay"]) * gigabits + int(2.72 * mtu)
        for size in (buffers["size"][buffers["prio"][priority]] for priority in self.hw["pfc"]):
            if size < headroom + max(mtu, 9216) + 128:
                raise refusal(errno.ENOMEM if size else errno.EINVAL)

    def set_buffers(self, buffers: Model) -> None:
        rounded = {**buffers, "size": [size // 128 * 128 for size in buffers["size"]]}
        self._check_lossless(rounded)
        super().set_buffers(rounded)
        self.hw["manual_buffers"] = True

    def set_dcbx(self, flags: list[str]) -> bool:
        if not flags:
            return super().set_dcbx([flag for flag in self.hw["dcbx"] if flag != "host"])
        return "host" in flags and "lld_managed" not in flags and super().set_dcbx(flags)


class HostManaged(Plain):
    """What bnxt_en and ice share."""

    def require_host(self) -> None:
        if not {"host", "ieee"} <= set(self.hw["dcbx"]):
            raise refusal(errno.EINVAL)

    def delete_app(self, dscp: int, priority: int) -> None:
        self.require_host()
        super().delete_app(dscp, priority)

    def set_buffers(self, buffers: Model) -> None:
        """The kernel skips, with success, what a driver does not implement."""


class Bnxt(HostManaged):
    """In host mode it shows zeros, whatever the firmware runs, until it has been given values itself."""

    pfc_cap = BNXT_LOSSLESS_CLASSES

    def shown_pfc(self) -> list[int]:
        return [] if "pfc" in self.hw.get("unseen", ()) else super().shown_pfc()

    def shown_ets(self) -> Model:
        return zeroed_ets() if "ets" in self.hw.get("unseen", ()) else super().shown_ets()

    def _see(self, part: str) -> None:
        if unseen := [other for other in self.hw.pop("unseen", ()) if other != part]:
            self.hw["unseen"] = unseen

    def add_app(self, dscp: int, priority: int) -> None:
        self.require_host()
        super().add_app(dscp, priority)

    def set_pfc(self, priorities: list[int], delay: int) -> None:
        self.require_host()
        classes = {self.hw["ets"]["prio_tc"][priority] for priority in priorities}
        if not self.hw["ets_written"] or len(classes) > self.pfc_cap:
            raise refusal(errno.EINVAL)
        self.hw["pfc"] = priorities
        self._see("pfc")

    def set_ets(self, ets: Model) -> None:
        self.require_host()
        if {"vendor", "cbs"} & set(ets["tsa"]):
            raise refusal(errno.ENOMEM)
        classes = max(self.hw["ets"]["prio_tc"])
        super().set_ets(ets)
        self.hw["ets_written"] = True
        self._see("ets")
        if max(ets["prio_tc"]) != classes:
            self.bounce()

    def set_dcbx(self, flags: list[str]) -> bool:
        return "host" in flags and not self.hw["nvram_agent"] and super().set_dcbx(flags)


class Ice(HostManaged):
    def require_host(self) -> None:
        super().require_host()
        if bond_of(self.machine, self.name):
            raise refusal(errno.EINVAL)

    def add_app(self, dscp: int, priority: int) -> None:
        self.require_host()
        if priority >= self.classes or any(entry[0] == dscp and entry[1] != priority for entry in self.hw["app"]):
            raise refusal(errno.EINVAL)
        if not self.hw["app"]:
            fixed: Model = {"prio_tc": list(range(8)), "tsa": ["ets"] * 8, "bw": [100] + [0] * 7}
            old = self.hw["ets"]
            self.hw["ets"] = {name: items[: self.classes] + old[name][self.classes :] for name, items in fixed.items()}
        super().add_app(dscp, priority)
        self.bounce()

    def delete_app(self, dscp: int, priority: int) -> None:
        super().delete_app(dscp, priority)
        if not self.hw["app"]:
            self.hw.update(ets=single_class(), pfc=[])
        self.bounce()

    def set_pfc(self, priorities: list[int], delay: int) -> None:
        self.require_host()
        self.hw["pfc"] = priorities
        self.bounce()

    def set_ets(self, ets: Model) -> None:
        self.require_host()
        # In DSCP mode the priority map is ignored, without an error.
        super().set_ets({**ets, "prio_tc": self.hw["ets"]["prio_tc"]} if self.hw["app"] else ets)
        self.bounce()

    def set_dcbx(self, flags: list[str]) -> bool:
        changes = "host" in flags and "host" in self.hw["dcbx"] and flags != self.hw["dcbx"]
        return changes and super().set_dcbx(flags)

    def set_agent(self, on: bool) -> None:
        if on == ("host" in self.hw["dcbx"]):
            self.hw.update(app=[], pfc=[], ets=single_class(), dcbx=["ieee", "lld_managed"] if on else ["host", "ieee"])
            self.bounce()


def driver_of(machine: Machine, name: str) -> Plain:
    kinds: dict[str, type[Plain]] = {"mlx5": Mlx5, "bnxt": Bnxt, "ice": Ice, "plain": Plain}
    return kinds[family(machine.netdevs[name])](machine, name)
