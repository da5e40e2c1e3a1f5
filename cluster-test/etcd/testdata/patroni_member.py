"""One member of a Patroni cluster, as far as its store layer goes: patroni_member.py NAME HOSTS."""

import itertools
import sys
import time

from patroni.dcs.etcd3 import Etcd3


def main(name: str, hosts: str) -> None:
    store = Etcd3({
        "namespace": "/service/", "scope": "db", "name": name, "hosts": hosts,
        "ttl": 20, "loop_wait": 1, "retry_timeout": 9,
    })
    for number in itertools.count():
        leader = store.get_cluster().leader
        store.touch_member({"state": "running", "round": number})
        if leader is None:
            leads = store.attempt_to_acquire_leader()
        else:
            leads = leader.name == name and store.update_leader(number)
        print(f"round {number}:", "leading" if leads else f"following {leader and leader.name}")
        time.sleep(1)


main(*sys.argv[1:])
