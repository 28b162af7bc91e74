#include <bits/stdc++.h>
using namespace std;

int main() {
    ios::sync_with_stdio(false);
    int n;
    cin >> n;
    vector<int> a(n);
    for (int &x : a) cin >> x;
    sort(a.begin(), a.end());
    set<int> seen;
    long long sum = 0;
    for (int x : a) {
        if (seen.insert(x).second) sum = (sum + x * (long long)seen.size()) % 1000000007;
    }
    cout << seen.size() << " " << sum << endl;
}
