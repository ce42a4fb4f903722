"""Each module here lists its workloads in `WORKLOADS`."""
