"""Speed beside other libraries, measured in one run. docs/performance.md has the results."""
