"""The dashboard's pages, and the routes that only they use."""

from fastapi import APIRouter

router = APIRouter()
