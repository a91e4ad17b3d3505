"""From a fitted SVM or pipeline to a bundle. It runs on the user's side, never on the server."""

from service.conversion.convert import save, to_bundle

__all__ = ["save", "to_bundle"]
