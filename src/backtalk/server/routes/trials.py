"""The routes that start, follow and stop a trial."""

from fastapi import APIRouter

router = APIRouter()
