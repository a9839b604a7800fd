"""Rendering a page, and sending a caller who lacks a right to sign in."""

import re
from html import escape
from urllib.parse import parse_qsl, urlencode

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
# A link to a page that names no project. Users' text cannot match, since its quotes are escaped.
_PAGE_LINK = re.compile(r'( href="(?:/(?:dashboard[\w/-]*)?|(?=\?)))(?:(\?)(?![^"]*\btarget=)|(?=["#]))')
# Where the language menu leads from a page. Another project may not have the version that a verdict is about.
_MENU_PATHS = {
    "translate": "/",
    "languages": "/",
    "review": "/dashboard/review",
    "glossary": "/dashboard/glossary",
    "dashboard/overview": "/dashboard",
    "dashboard/missing": "/dashboard",
    "dashboard/verdict": "/dashboard/versions",
}


def _language(code: str) -> dict[str, str]:
    direction = "rtl" if is_right_to_left(code) else "auto"
    return {"code": base_language(code), "name": language_name(code) or code, "dir": direction}


def page_languages(service: Service) -> dict[str, dict[str, str]]:
    settings = service.workspace.settings
    return {"source": _language(settings.source_language), "target": _language(settings.target_language)}


def render_page(name: str, service: Service, caller: Caller, status_code: int = 200, **values: object) -> HTMLResponse:
    """Render the template `name`.html. If the server has several projects, the page's links stay in this project."""
    projects, template = service.projects, templates.get_template(f"{name}.html")
    query, path = projects.query_of(service), _MENU_PATHS.get(name, f"/{name}")
    menu = [
        {"label": projects.label_of(each), "link": f"{path}?{projects.query_of(each)}", "current": each is service}
        for each in projects.services
        if projects.several
    ]
    languages = page_languages(service)
    html = template.render(page=name, caller=caller, menu=menu, project=dict(parse_qsl(query)), **languages, **values)
    if query:
        html = _PAGE_LINK.sub(lambda link: f"{link[1]}?{escape(query)}{'&amp;' * bool(link[2])}", html)
    return HTMLResponse(html, status_code)


def link_to(service: Service, path: str) -> str:
    return f"{path}?{service.projects.query_of(service)}".rstrip("?")


def sign_in_redirect(request: Request, *rights: Right) -> RedirectResponse:
    """Redirect to the sign-in form, which says that one of `rights` is needed, and then returns to this page."""
    page = request.url.path + (f"?{request.url.query}" if request.url.query else "")
    return RedirectResponse("/sign-in?" + urlencode({"next": page, "needs": rights}, doseq=True), 303)
