"""The formats that parts of LDLS exchange or store."""
