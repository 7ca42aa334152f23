"""Where and how compiled code runs: devices, hosts, threads and the compile cache."""
