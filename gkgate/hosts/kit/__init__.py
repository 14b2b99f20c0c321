"""Installing the kit: one source in `kits/`, in the form that each host loads."""

__all__ = ["file_parts", "formatters", "installer", "manifest"]
