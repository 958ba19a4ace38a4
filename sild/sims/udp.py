"""One non-blocking UDP socket that receives only from the simulator's host."""

import errno
import select
import socket
import sys
from ipaddress import ip_address

from sild.errors import InputError, SildError
from sild.sims.link import Address

MAX_DATAGRAM_BYTES = 1 << 16
MAX_DATAGRAMS_PER_DRAIN = 256  # bounds a tick in a flood, yet empties a default socket buffer
_UDP_SEGMENT = 103  # the Linux option that splits one buffer into equal datagrams


def format_address(address: Address) -> str:
    """Return `address` as HOST:PORT."""
    return f"{address[0]}:{address[1]}"


def resolve_address(address: Address, setting: str) -> Address:
    """Resolve the host once, so that no tick waits for DNS. `setting` names the address in an error."""
    try:
        return socket.gethostbyname(address[0]), address[1]
    except OSError, UnicodeError:
        raise InputError(
            f"{setting} = {format_address(address)}: no IPv4 address has that name; check its spelling"
        ) from None


def _bind_socket(listen: Address) -> socket.socket:
    """No address reuse: two listeners would each get only some of the data."""
    port = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    try:
        port.bind(listen)
    except OSError as error:
        port.close()
        if error.errno == errno.EADDRINUSE:
            raise SildError(
                f"listen = {format_address(listen)}: UDP port {listen[1]} is already in use; "
                "stop the program that holds it (another sild, or the simulator itself) "
                "or choose another port with --listen"
            ) from None
        raise InputError(
            f"listen = {format_address(listen)}: {error.strerror}; "
            "use an address of this machine and a port over 1023"
        ) from None
    port.setblocking(False)
    return port


def _supports_segmentation(port: socket.socket) -> bool:
    try:
        return sys.platform == "linux" and port.getsockopt(socket.IPPROTO_UDP, _UDP_SEGMENT) == 0
    except OSError:
        return False


class UdpPort:
    """`listen` and `peer` are numeric addresses; port 0 in `listen` becomes the port that the OS assigns."""

    def __init__(self, listen: Address, send: Address) -> None:
        listen, self.peer = resolve_address(listen, "listen"), resolve_address(send, "send")
        peer = ip_address(self.peer[0])
        if peer.is_multicast or peer.is_unspecified or peer.is_reserved:
            raise InputError(
                f"send = {format_address(send)} is not a unicast address; give the peer's own address"
            )
        if ip_address(listen[0]).is_loopback and not peer.is_loopback:
            raise InputError(
                f"send = {format_address(send)} is not on loopback, so it cannot reach "
                f"listen = {format_address(listen)}; "
                f"set listen to this machine's network address, or to 0.0.0.0:{listen[1]}"
            )
        self._socket = _bind_socket(listen)
        self._poller = select.poll()
        self._poller.register(self._socket, select.POLLIN)
        self.listen: Address = self._socket.getsockname()
        self.received_count = 0
        self.rejected_count = 0
        self.last_rejected_host: str | None = None
        self._can_segment = _supports_segmentation(self._socket)
        self.capture: list[bytes] | None = None  # if a list, it collects every accepted datagram

    def receive_packets(self) -> list[tuple[bytes, Address]]:
        """Return the datagrams from the peer's host, oldest first. Its source port is not checked."""
        packets = []
        for _ in range(MAX_DATAGRAMS_PER_DRAIN):
            if not self._poller.poll(0):  # cheaper than the exception from an empty socket
                break
            try:
                datagram, sender = self._socket.recvfrom(MAX_DATAGRAM_BYTES)
            except ConnectionError:
                continue  # an ICMP error for an earlier datagram: the peer is not listening
            except OSError:
                break
            if sender[0] == self.peer[0]:
                packets.append((datagram, sender))
            else:
                self.rejected_count += 1
                self.last_rejected_host = sender[0]
        self.received_count += len(packets)
        if self.capture is not None:
            self.capture += [datagram for datagram, _ in packets]
        return packets

    def receive_datagrams(self) -> list[bytes]:
        """Return the datagrams of `receive_packets` without their addresses."""
        return [datagram for datagram, _ in self.receive_packets()]

    def send(self, datagram: bytes, address: Address | None = None) -> None:
        """Send to `address`, by default the peer. A failure counts as a lost datagram, and raises nothing."""
        try:
            self._socket.sendto(datagram, address or self.peer)
        except OSError:
            return

    def send_segments(self, block: bytes, size: int) -> None:
        """Send `block` as datagrams of `size` bytes, in one system call where the kernel can."""
        if self._can_segment:
            option = socket.IPPROTO_UDP, _UDP_SEGMENT, size.to_bytes(2, sys.byteorder)
            try:
                self._socket.sendmsg((block,), (option,), 0, self.peer)
                return
            except OSError:
                self._can_segment = False
        for start in range(0, len(block), size):
            self.send(block[start : start + size])

    def get_local_host(self) -> str:
        """Return the address at which the peer reaches this socket."""
        if self.listen[0] != "0.0.0.0":
            return self.listen[0]
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            probe.connect_ex(self.peer)  # selects the route and sends nothing
            return str(probe.getsockname()[0])

    def fileno(self) -> int:
        """Return the descriptor, for `select`."""
        return self._socket.fileno()

    def close(self) -> None:
        """Close the socket."""
        self._socket.close()
