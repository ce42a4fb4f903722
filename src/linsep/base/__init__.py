"""What every layer uses: errors, notices, progress, threads and compilation."""
