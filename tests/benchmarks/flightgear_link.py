"""The FlightGear link's time in a tick, beside the socket calls that it cannot avoid."""

import socket
from contextlib import closing, suppress
from statistics import median
from time import perf_counter_ns

from sild.sims.flightgear.telemetry import TELEMETRY_BYTES
from tests.sims.flightgear.link_driver import EmulatedDriver

TICK_COUNT = 5000


def run_benchmark() -> dict:
    link_ns, bare_ns = [], []
    with closing(EmulatedDriver()) as driver, socket.socket(type=socket.SOCK_DGRAM) as bare_socket:
        bare_socket.bind(("127.0.0.1", 0))
        bare_socket.setblocking(False)
        driver.receive_state()
        commands = driver.acquire_controls()
        for _ in range(TICK_COUNT):
            driver.step_frame()
            start_ns = perf_counter_ns()
            driver.link.receive_state(driver.now_s)
            driver.link.send_commands(commands, driver.now_s)
            link_ns.append(perf_counter_ns() - start_ns)

            driver.port.send(bytes(TELEMETRY_BYTES), bare_socket.getsockname())
            start_ns = perf_counter_ns()
            datagram, _ = bare_socket.recvfrom(1 << 16)
            with suppress(BlockingIOError):
                bare_socket.recvfrom(1 << 16)
            bare_socket.sendto(datagram, driver.port.listen)
            bare_ns.append(perf_counter_ns() - start_ns)
    return {"link_us": median(link_ns) / 1e3, "bare_socket_us": median(bare_ns) / 1e3}


if __name__ == "__main__":
    result = run_benchmark()
    print(
        f"receive and send: {result['link_us']:.1f} µs; socket calls alone: {result['bare_socket_us']:.1f} µs"
    )
