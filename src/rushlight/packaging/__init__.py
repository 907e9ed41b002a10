"""Turns built folders into a package for an application: a wheel, an npm package, an AAR or a Swift package."""
