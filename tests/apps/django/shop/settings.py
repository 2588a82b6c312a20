SECRET_KEY = "only for tests"
ALLOWED_HOSTS = [".test"]
ROOT_URLCONF = "shop.urls"
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.common.CommonMiddleware",
]
