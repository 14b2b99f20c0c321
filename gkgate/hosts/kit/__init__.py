"""Installing the kit: one source in `kits/`, in the form that each host loads."""
