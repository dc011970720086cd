import ray
from ray.serve._private import replica


def listen_only_on_the_nodes_address() -> None:
    """A Serve replica opens a port on every interface, with no setting for it. Call this as it starts."""
    add_port, host = vars(replica)["add_port_to_grpc_server"], ray.util.get_node_ip_address()
    address = f"[{host}]:0" if ":" in host else f"{host}:0"
    vars(replica)["add_port_to_grpc_server"] = lambda server, _: add_port(server, address)
