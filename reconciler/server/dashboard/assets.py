"""Styles and scripts. They hold no data, and the login page needs them, so they need no token."""

from fastapi import APIRouter, Response

from reconciler.report.assets import asset

routes = APIRouter()


@routes.get("/assets/{file}")
def serve(file: str) -> Response:
    found = asset(file)
    forever = {"Cache-Control": "public, max-age=31536000, immutable"}
    return Response(found.text, headers=forever, media_type=found.media_type)
