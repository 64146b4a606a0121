"""Asks registries for the layers of images that no node holds.

From the top: `options` builds a `resolver` (what is known, and when to ask again) over a `client` (manifests
and configs), which uses `auth` (tokens) and `transport` (guarded HTTP). `hosts` and `k3s` say where to ask;
`keyring` and `logins` say as whom.
"""
