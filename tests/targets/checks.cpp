// A server with bugs behind templates, overloads and exceptions.
#include <cstdio>
#include <cstdlib>
#include <netinet/in.h>
#include <string>
#include <unistd.h>
#include <vector>

namespace shop {

int *volatile nowhere;

[[noreturn]] void fail(const char *why) {
    fputs(why, stderr);
    abort();
}

void check(bool holds, const char *what) {
    if (!holds)
        fail(what);
}

template <typename Item> struct Shelf {
    std::vector<Item> items;
    void stock(Item item) {
        items.push_back(item);
        ++*nowhere;
    }
};

struct Till {
    std::vector<int> coins;
    void open(const std::string &line) {
        check(line.size() > 9, "no key\n");
    }
    void close(const std::string &line) {
        check(line.size() > 19, "no count\n");
    }
    int first(const std::string &line) {
        return coins.at(line.size());
    }
    int last(const std::string &line) {
        return coins.at(line.size() + 1);
    }
    void pay(int amount) {
        *nowhere = amount;
    }
    void pay(const char *voucher) {
        *nowhere = *voucher;
    }
};

void handle(const std::string &line) {
    Till till;
    if (line == "OPEN")
        till.open(line);
    else if (line == "CLOSE")
        till.close(line);
    else if (line == "FIRST")
        till.first(line);
    else if (line == "LAST")
        till.last(line);
    else if (line == "CASH")
        till.pay(1);
    else if (line == "VOUCHER")
        till.pay("gift");
    else if (line == "NUTS")
        Shelf<int>().stock(1);
    else if (line == "MILK")
        Shelf<double>().stock(1);
}

} // namespace shop

int main() {
    sockaddr_in address = {AF_INET, htons(7072), {htonl(INADDR_LOOPBACK)}, {}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (sockaddr *)&address, sizeof address) != 0 || listen(listener, 8) != 0)
        return 1;
    for (int client; (client = accept(listener, nullptr, nullptr)) >= 0; close(client)) {
        char line[64];
        for (ssize_t len; (len = read(client, line, sizeof line)) > 2; dprintf(client, "ok\r\n"))
            shop::handle(std::string(line, len - 2));
    }
}
