"""One scenario for the RDMA-CM writers, which runs on both labs and so keeps the simulation honest."""


def check_cm_writers(run, read_cm, set_cm, netdev):
    """`run(name, args, check)` gives a module's result; the other two reach (mode, ToS) without the collection."""
    set_cm(1, 9)
    mode, tos = {"devices": [netdev], "mode": 2}, {"devices": [netdev], "dscp": 26}
    planned = run("cma_roce_mode", mode, True)
    assert planned["changed"] and read_cm() == (1, 9)

    first, second = run("cma_roce_mode", mode, False), run("cma_roce_tos", tos, False)
    assert first["plan"] == planned["plan"] and read_cm() == (2, 106)
    assert not run("cma_roce_tos", tos, False)["changed"]

    run("roce_rollback", {"records": first["rollback"] + second["rollback"]}, False)
    assert read_cm() == (1, 9)
