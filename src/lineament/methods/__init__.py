"""One file per method: from a measured face to a 1024-pixel one."""
