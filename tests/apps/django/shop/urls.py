from django.urls import path

from . import views

urlpatterns = [
    path("", views.home, name="home"),
    path("items/<name>", views.item, name="item"),
    path("old", views.old),
    path("about/", views.home),
    path("login", views.login),
    path("me", views.me),
    path("echo", views.echo),
    path("fail", views.fail),
    path("healthz", views.health),
    path("events", views.events),
]
