// Asks the candidate for round trips through random cities, and scores their total length.

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAPS = 5, CITIES = 60, SIDE = 1000 };

typedef struct {
    int x, y;
} City;

static void ask_for_tour(FILE *calls, const City *cities) {
    fputs("{\"call\":\"tour\",\"args\":[[", calls);
    for (int i = 0; i < CITIES; i++) fprintf(calls, "%s[%d,%d]", i > 0 ? "," : "", cities[i].x, cities[i].y);
    fputs("]]}\n", calls);
    fflush(calls);
}

// Whether the JSON at `answer` lists each city once.
static bool parse_tour(const char *answer, int *order) {
    bool visited[CITIES] = {false};
    for (int i = 0; i < CITIES; i++) {
        answer += strspn(answer, " ");
        if (*answer++ != (i == 0 ? '[' : ',')) return false;
        char *end;
        long city = strtol(answer, &end, 10);
        if (end == answer || city < 0 || city >= CITIES || visited[city]) return false;
        visited[city] = true;
        order[i] = (int)city;
        answer = end;
    }
    return answer[strspn(answer, " ")] == ']';
}

static double length_of(const City *cities, const int *order) {
    double length = 0;
    for (int i = 0; i < CITIES; i++) {
        City from = cities[order[i]], to = cities[order[(i + 1) % CITIES]];
        length += hypot(to.x - from.x, to.y - from.y);
    }
    return length;
}

int main(void) {
    FILE *calls = fopen("/dev/candidate", "w"), *replies = fopen("/dev/candidate", "r");
    // This follows from the mission's seed, which the candidate never sees.
    unsigned seed;
    if (!calls || !replies || getentropy(&seed, sizeof seed) != 0) return 1;
    srand(seed);

    double total = 0;
    char *reply = NULL;
    size_t capacity = 0;
    for (int map = 0; map < MAPS; map++) {
        City cities[CITIES];
        for (int i = 0; i < CITIES; i++) {
            cities[i].x = rand() % SIDE;
            cities[i].y = rand() % SIDE;
        }
        ask_for_tour(calls, cities);
        // The reply is {"ok":ANSWER,"fuel":N}. Exiting with an error on any other blames the candidate.
        if (getline(&reply, &capacity, replies) < 0 || strncmp(reply, "{\"ok\":", 6) != 0) return 1;
        int order[CITIES];
        if (!parse_tour(reply + 6, order)) {
            puts("{\"pass\":false,\"feedback\":\"A tour does not list each city exactly once.\"}");
            return 0;
        }
        total += length_of(cities, order);
    }
    printf("{\"pass\":true,\"score\":%.3f}\n", total);
    return 0;
}
