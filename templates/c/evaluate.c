// Checks the candidate's `sort`, and scores it by the fuel that it burns.

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_LENGTH = 500 };

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

// Whether the JSON at `answer` is exactly this list.
static bool is_list(const char *answer, const int *numbers, int length) {
    answer += strspn(answer, " ");
    if (*answer++ != '[') return false;
    for (int i = 0; i < length; i++) {
        char *end;
        if ((i > 0 && *answer++ != ',') || strtol(answer, &end, 10) != numbers[i] || end == answer) return false;
        answer = end + strspn(end, " ");
    }
    return answer[strspn(answer, " ")] == ']';
}

int main(void) {
    FILE *calls = fopen("/dev/candidate", "w"), *replies = fopen("/dev/candidate", "r");
    // This follows from the mission's seed, which the candidate never sees.
    unsigned seed;
    if (!calls || !replies || getentropy(&seed, sizeof seed) != 0) return 1;
    srand(seed);

    const int lengths[] = {0, 1, 10, MAX_LENGTH};
    unsigned long long fuel = 0;
    char *reply = NULL;
    size_t capacity = 0;
    for (size_t round = 0; round < sizeof lengths / sizeof *lengths; round++) {
        int numbers[MAX_LENGTH], length = lengths[round];
        fputs("{\"call\":\"sort\",\"args\":[[", calls);
        for (int i = 0; i < length; i++) {
            numbers[i] = rand() % 1000;
            fprintf(calls, "%s%d", i > 0 ? "," : "", numbers[i]);
        }
        fputs("]]}\n", calls);
        fflush(calls);

        // The reply is {"ok":ANSWER,"fuel":N}. Exiting with an error on any other blames the candidate.
        if (getline(&reply, &capacity, replies) < 0 || strncmp(reply, "{\"ok\":", 6) != 0) return 1;
        qsort(numbers, length, sizeof *numbers, compare);
        if (!is_list(reply + 6, numbers, length)) {
            printf("{\"pass\":false,\"feedback\":\"A list of %d numbers came back wrong.\"}\n", length);
            return 0;
        }
        fuel += strtoull(strrchr(reply, ':') + 1, NULL, 10);
    }
    printf("{\"pass\":true,\"score\":%llu}\n", fuel);
    return 0;
}
