"""Rendering a page, and sending a caller who lacks a right to sign in."""

from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse

from backtalk.reports.pages import page_environment
from backtalk.results.serving import Right
from backtalk.server.access import Caller
from backtalk.server.security import CONTENT_SECURITY_POLICY
from backtalk.server.service import Service
from backtalk.text.languages import base_language, is_right_to_left, language_name

templates = page_environment("backtalk.server")
templates.filters["zip"] = zip
INLINE_STYLES = {
    "Content-Security-Policy": CONTENT_SECURITY_POLICY.replace("style-src 'self'", "style-src 'self' 'unsafe-inline'")
}


def _language(code: str) -> dict[str, str]:
    direction = "rtl" if is_right_to_left(code) else "auto"
    return {"code": base_language(code), "name": language_name(code) or code, "dir": direction}


def render_page(name: str, service: Service, caller: Caller, status_code: int = 200, **values: object) -> HTMLResponse:
    """Render the template `name`.html."""
    settings, template = service.workspace.settings, templates.get_template(f"{name}.html")
    source, target = _language(settings.source_language), _language(settings.target_language)
    html = template.render(page=name, source=source, target=target, caller=caller, **values)
    return HTMLResponse(html, status_code)


def sign_in_redirect(request: Request, *rights: Right) -> RedirectResponse:
    """Redirect to the sign-in form, which says that one of `rights` is needed, and then returns to this page."""
    page = request.url.path + (f"?{request.url.query}" if request.url.query else "")
    return RedirectResponse("/sign-in?" + urlencode({"next": page, "needs": rights}, doseq=True), 303)
