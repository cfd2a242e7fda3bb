"""The other libraries, each set up as well as we know how. Only workers import these modules."""
