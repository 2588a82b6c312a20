import itertools
import time

from django.http import HttpResponse, JsonResponse, StreamingHttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe


@require_safe
def home(request):
    return HttpResponse("first edition")


def item(request, name):
    link = request.build_absolute_uri(reverse("item", args=[name]))
    return JsonResponse({"name": name, "tags": request.GET.getlist("tag"), "link": link})


def old(request):
    return redirect("item", "new")


@require_POST
def login(request):
    response = HttpResponse()
    response.set_cookie("user", "ada", path=reverse("home"), httponly=True)
    response.set_cookie("theme", "dark")
    return response


def me(request):
    return JsonResponse(request.COOKIES)


@require_POST
def echo(request):
    return HttpResponse(request.body, "application/octet-stream")


def fail(request):
    raise RuntimeError("out of stock")


def health(request):
    return JsonResponse({"shop": "open"})


def events(request):
    def ticks():
        for tick in itertools.count():
            yield f"data: {tick}\n\n"
            time.sleep(0.1)

    return StreamingHttpResponse(ticks(), content_type="text/event-stream")
