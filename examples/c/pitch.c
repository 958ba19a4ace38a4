/* PD on pitch. It answers each request line with one reply line; docs/controllers.md has the protocol. */

#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Returns the number `name` of the request's object `section`, or NaN if it is null.
 * This is enough for flat objects. For vectors, use a JSON library. */
static double get_number(const char *request, const char *section, const char *name) {
    char key[80], *end;
    snprintf(key, sizeof key, "\"%s\":{", section);
    const char *start = strstr(request, key);
    snprintf(key, sizeof key, "\"%s\":", name);
    const char *field = start ? strstr(start, key) : NULL;
    if (!field || field > strchr(start, '}')) {
        fprintf(stderr, "the request has no %s.%s\n", section, name);
        exit(1);
    }
    field += strlen(key);
    double number = strtod(field, &end);
    return end == field ? NAN : number;
}

static FILE *open_pipe(const char *variable, const char *mode) {
    const char *path = getenv(variable);
    FILE *file = path ? fopen(path, mode) : NULL;
    if (!file) {
        fprintf(stderr, "cannot open $%s; this program is started by sild\n", variable);
        exit(1);
    }
    return file;
}

int main(void) {
    FILE *requests = open_pipe("CONTROLLER_REQUESTS", "r");
    FILE *replies = open_pipe("CONTROLLER_REPLIES", "w");
    char *request = NULL;
    size_t capacity = 0;

    while (getline(&request, &capacity, requests) > 0) {
        int is_reset = strstr(request, "\"reset\":true") != NULL;
        double trim = is_reset ? get_number(request, "signals", "elevator") : get_number(request, "memory", "trim");
        double error_deg = get_number(request, "signals", "pitch_deg") - get_number(request, "state", "pitch_deg");
        double elevator = trim + get_number(request, "parameters", "gain") * error_deg
            - get_number(request, "parameters", "damping") * get_number(request, "state", "pitch_rate_dps");

        fprintf(replies,
                "{\"outputs\":{\"elevator\":%.17g},\"telemetry\":{\"error_deg\":%.17g},\"memory\":{\"trim\":%.17g}}\n",
                elevator, error_deg, trim);
        fflush(replies);
    }
    free(request);
    return 0;
}
